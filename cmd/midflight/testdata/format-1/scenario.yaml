# The leg that this run performed, for midflight replay. Credentials are masked, or come from the environment.
dir: /srv/shop
name: s
charts: ./charts
to: latest
targets: ['web:80/']
values: {colour: purple, db: {password: '[redacted]'}}
overrides:
  set:
    - size=large
