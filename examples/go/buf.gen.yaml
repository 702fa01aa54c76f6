version: v2
clean: true
inputs:
  - directory: ../../protos
managed:
  enabled: true
  override:
    # The module's path, then the folder that the plugins write to.
    - file_option: go_package_prefix
      value: example.com/parcels/gen
plugins:
  - local: protoc-gen-go
    out: gen
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: gen
    opt: paths=source_relative
