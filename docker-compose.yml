# Written by `fedload compose`. Each house sees its own readings and no others; the server sees none.

x-locked: &locked
  pull_policy: never
  restart: on-failure
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]

x-train: &train
  <<: *locked
  image: fedload-train
  depends_on: {server: {condition: service_started}}

x-test: &test
  <<: *train
  image: fedload-test

services:
  server:
    <<: *locked
    image: fedload-server
    build: {context: ., dockerfile: server/Dockerfile}
    command: [serve, --compose-network, --data, "bundled:fontana", --first-run]
    ports: ["127.0.0.1:${FEDLOAD_PORT:-8000}:8000"]
    volumes: [server:/state, operator:/operator:ro]
    depends_on: {enroll: {condition: service_completed_successfully}}

  house-01:
    <<: *train
    build: {context: ., dockerfile: client_train/Dockerfile}
    volumes: ["./data/fontana/house-01:/readings:ro,z", house-01:/state]
  house-02: {<<: *train, volumes: ["./data/fontana/house-02:/readings:ro,z", house-02:/state]}
  house-03: {<<: *train, volumes: ["./data/fontana/house-03:/readings:ro,z", house-03:/state]}
  house-04: {<<: *train, volumes: ["./data/fontana/house-04:/readings:ro,z", house-04:/state]}
  house-05: {<<: *train, volumes: ["./data/fontana/house-05:/readings:ro,z", house-05:/state]}
  house-06: {<<: *train, volumes: ["./data/fontana/house-06:/readings:ro,z", house-06:/state]}
  house-07: {<<: *train, volumes: ["./data/fontana/house-07:/readings:ro,z", house-07:/state]}
  house-08: {<<: *train, volumes: ["./data/fontana/house-08:/readings:ro,z", house-08:/state]}
  house-09: {<<: *train, volumes: ["./data/fontana/house-09:/readings:ro,z", house-09:/state]}
  house-10: {<<: *train, volumes: ["./data/fontana/house-10:/readings:ro,z", house-10:/state]}
  house-11: {<<: *train, volumes: ["./data/fontana/house-11:/readings:ro,z", house-11:/state]}
  house-12: {<<: *train, volumes: ["./data/fontana/house-12:/readings:ro,z", house-12:/state]}
  house-13: {<<: *train, volumes: ["./data/fontana/house-13:/readings:ro,z", house-13:/state]}
  house-14:
    <<: *test
    build: {context: ., dockerfile: client_test/Dockerfile}
    volumes: ["./data/fontana/house-14:/readings:ro,z", house-14:/state]
  house-15: {<<: *test, volumes: ["./data/fontana/house-15:/readings:ro,z", house-15:/state]}
  house-16: {<<: *test, volumes: ["./data/fontana/house-16:/readings:ro,z", house-16:/state]}
  house-17: {<<: *test, volumes: ["./data/fontana/house-17:/readings:ro,z", house-17:/state]}

  # Runs once, to put a token into each volume. The server is given only their hashes.
  enroll:
    <<: *locked
    image: fedload-server
    command: [enroll, /enroll]
    network_mode: none
    restart: "no"
    healthcheck: {disable: true}
    volumes:
      - server:/state
      - operator:/enroll/operator
      - house-01:/enroll/train/house-01
      - house-02:/enroll/train/house-02
      - house-03:/enroll/train/house-03
      - house-04:/enroll/train/house-04
      - house-05:/enroll/train/house-05
      - house-06:/enroll/train/house-06
      - house-07:/enroll/train/house-07
      - house-08:/enroll/train/house-08
      - house-09:/enroll/train/house-09
      - house-10:/enroll/train/house-10
      - house-11:/enroll/train/house-11
      - house-12:/enroll/train/house-12
      - house-13:/enroll/train/house-13
      - house-14:/enroll/test/house-14
      - house-15:/enroll/test/house-15
      - house-16:/enroll/test/house-16
      - house-17:/enroll/test/house-17

volumes:
  server:
  operator:
  house-01:
  house-02:
  house-03:
  house-04:
  house-05:
  house-06:
  house-07:
  house-08:
  house-09:
  house-10:
  house-11:
  house-12:
  house-13:
  house-14:
  house-15:
  house-16:
  house-17:
