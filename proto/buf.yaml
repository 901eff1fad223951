version: v2
lint:
  use: [STANDARD]
  # The published names: a service has no suffix, and a message is named for what it is and shared among methods.
  except:
    - SERVICE_SUFFIX
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    - RPC_REQUEST_RESPONSE_UNIQUE
breaking:
  # Generated code must go on compiling, and REST's JSON has the fields' names.
  use: [FILE]
