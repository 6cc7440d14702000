version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - unconvert
    - wastedassign
  exclusions:
    rules:
      - linters: [errcheck]
        text: "Error return value of `.*Close` is not checked"

formatters:
  enable:
    - gofmt
