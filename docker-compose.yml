# With no variable set, this monitors a simulated service desk under the process name `demo`.
# FORECASE_PROCESS, FORECASE_INPUT and FORECASE_LOG point it at a real one: see docs/compose.md.

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-forecase: &forecase
  <<: *service
  build: {context: ., dockerfile: deploy/Dockerfile}
  user: forecase
  init: true  # a container's first process ignores a SIGTERM that it has no handler for
  working_dir: /input  # where forecase.toml is looked for
  environment:
    FORECASE_KAFKA: kafka:19092
    FORECASE_REDIS: redis://redis:6379
    FORECASE_PROCESS: ${FORECASE_PROCESS:-demo}
    # Folders by process name keep simulated events out of every real model and archive.
    FORECASE_REGISTRY: /data/${FORECASE_PROCESS:-demo}/registry
    ARCHIVE: /data/${FORECASE_PROCESS:-demo}/archive
    LOG: ${FORECASE_LOG:-}
  volumes:
    - forecase:/data
    - ${FORECASE_INPUT:-no-input}:/input:ro
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
    model: {condition: service_completed_successfully}

x-worker: &worker
  <<: *forecase
  command:
    - sh
    - -euc
    - |
      if [ "$$FORECASE_PROCESS" = demo ]; then export FORECASE_CLOCK=events; fi
      # The port is published on 127.0.0.1 alone, which stands in for the proxy.
      exec forecase serve --http 0.0.0.0:8066 --proxy-signs-in
  networks:
    default:
      aliases: [workers]  # Prometheus scrapes every address of this name
  stop_grace_period: 30s
  # Docker hands its proxy to every container, so each health check must go around it.
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import urllib.request as web
        web.build_opener(web.ProxyHandler({})).open("http://127.0.0.1:8066/healthz")
    interval: 10s
    timeout: 5s
    start_period: 2m

services:
  kafka:
    <<: *service
    image: apache/kafka:4.1.2
    user: appuser
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # A client is told which address to come back to, and containers and the host need their own.
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 2m

  redis:
    <<: *service
    image: redis:7.4.7-alpine
    user: redis
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      # redis-cli also exits with 0 when the answer is that Redis is still loading.
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      timeout: 3s
      start_period: 2m

  # Trains the first model, unless the registry has one.
  model:
    <<: *forecase
    restart: "no"
    depends_on: {}
    command:
      - sh
      - -euc
      - |
        if [ "$$FORECASE_PROCESS" = demo ] && [ -n "$$LOG" ]; then
          echo "The name demo is for simulated events. Set FORECASE_PROCESS to another." >&2
          exit 2
        fi
        mkdir -p "$$ARCHIVE"
        if [ -e "$$FORECASE_REGISTRY/current.json" ]; then
          exec forecase models list
        elif [ "$$FORECASE_PROCESS" = demo ]; then
          forecase simulate --cases 800 > /data/demo/history.csv
          exec forecase train /data/demo/history.csv \
            --label team --attribute priority --attribute team
        elif [ -z "$$LOG" ]; then
          echo "$$FORECASE_PROCESS has no model yet. Set FORECASE_INPUT and FORECASE_LOG." >&2
          exit 2
        fi
        exec forecase train "$$LOG"

  worker:
    <<: *worker
    ports: ["127.0.0.1:8066:8066"]

  # Only one container can hold the page's port. Add workers with --scale more-workers=N.
  more-workers:
    <<: *worker
    deploy: {replicas: 0}

  # Sends an hour of simulated tickets a second, going on from where it was last stopped.
  feed:
    <<: *forecase
    restart: "no"
    command:
      - sh
      - -euc
      - |
        if [ "$$FORECASE_PROCESS" != demo ]; then exit 0; fi
        sent=$$(python -c '
        import os
        from forecase.config.settings import KafkaOptions
        from forecase.stream.kafka.topics import Topics
        with Topics(KafkaOptions(os.environ["FORECASE_KAFKA"], "demo")) as topics:
            print(sum(topics.offsets().end.values()))')
        forecase simulate --cases 5000 --seed 1 > /data/demo/feed.csv
        awk -v sent="$$sent" 'NR == 1 || NR > sent + 1' /data/demo/feed.csv > /data/demo/unsent.csv
        if [ "$$(wc -l < /data/demo/unsent.csv)" -eq 1 ]; then
          echo "Every simulated event has been sent."
          exit 0
        fi
        exec forecase replay /data/demo/unsent.csv --process demo --speed 3600 --append

  archive:
    <<: *forecase
    stop_grace_period: 30s
    command: [sh, -euc, 'exec forecase archive --to "$$ARCHIVE"']

  retrain:
    <<: *forecase
    command:
      - sh
      - -euc
      - |
        if [ "$$FORECASE_PROCESS" = demo ]; then exec forecase retrain "$$ARCHIVE" --every 15m; fi
        exec forecase retrain "$$ARCHIVE" $${LOG:+"$$LOG"} --every 24h

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.1
    user: nobody
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./deploy/prometheus:/etc/prometheus:ro
    healthcheck:
      test: [CMD, wget, -Y, "off", -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      timeout: 5s
      start_period: 2m

  grafana:
    <<: *service
    image: grafana/grafana:12.3.2
    user: "472"
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # There is no account, and so no password. Whoever reaches the port may look, and not edit.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/deadline-risk.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -Y, "off", -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      timeout: 5s
      start_period: 2m

volumes:
  forecase:
  grafana:
  kafka:
  no-input:  # stays empty: it stands in for FORECASE_INPUT
  prometheus:
  redis:
