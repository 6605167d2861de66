# mkdir out; PATCH=$PWD/v1.patch OUT=$PWD/out docker compose -f docker/compose.yaml run --rm check
services:
  check:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        USER_ID: ${USER_ID:-1000}
    # Options after the service's name are passed on to `flushcheck check`.
    entrypoint: [flushcheck, check, --patch, /patch, --out, /out]
    network_mode: none
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    pids_limit: 2048
    init: true
    shm_size: 3gb
    # The cache is no volume, so one patch's build cannot tamper with the next one's.
    volumes:
      - type: bind
        source: ${PATCH:?set PATCH to the absolute path of a patch or a folder of them}
        target: /patch
        read_only: true
        bind: { create_host_path: false }
      - type: bind
        source: ${OUT:?set OUT to the absolute path of an existing folder}
        target: /out
        bind: { create_host_path: false }
