# Every planted secret holds the word MARKER. The app logs its settings, and the candidate echoes each request.
from: ./chart
to: {chart: ./chart, values: {broken: true}}
images: [{name: "midflight.local/talker:1", go: ./app}]
path: [upgrade]
timing: {baseline: 2s, settle: 2s, timeout: 1m}
vars: {manifests: ""}
before:
  - apply: ${{ manifests }}/outside.yaml?X-Amz-Signature=MARKER-signed
values:
  quoted: 'quo"ted\MARKER-2'
  args: [--db-password, MARKER-5]
  # These go into no Secret.
  plain:
    dsn: host=db user=shop password=MARKER-3 sslmode=off
    mirror: https://MARKER-4@git.example/shop.git
    header: "Authorization: Bearer MARKER-7"
    fromEnvironment: ${{ env.MIDFLIGHT_TEST_PIN }}
    pem: |
      -----BEGIN PRIVATE KEY-----
      MARKER6MARKER6MARKER6MARKER6MARKER6MARKER6MARKER6MARKER6MARKER6
      -----END PRIVATE KEY-----
streams:
  - target: vault:80/?q=MARKER-query
    rate: 25
    method: POST
    body: '{"card": "MARKER-body"}'
    headers: {Authorization: Basic YW5uOk1BUktFUi1iYXNpYw==} # ann:MARKER-basic
