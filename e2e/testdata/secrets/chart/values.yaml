broken: false
database:
  login: own-default-MARKER-1
