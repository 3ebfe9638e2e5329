# A mill on one machine. See docs/operations.md. Ports are published on loopback only.
name: millsight

x-stage: &stage
  image: millsight
  # Only `detector` builds it: seven builds of one name would collide.
  pull_policy: never
  entrypoint:
    [millsight, serve, --config, /mill/millsight.toml, --host, 0.0.0.0, --port, "8000"]
  environment: &stage-environment
    MILLSIGHT_STREAMS__KAFKA: kafka:19092
  # The folder and not the file, so that a changed sort plan is seen.
  volumes: ["./mill:/mill:ro", "data:/data"]
  depends_on:
    kafka: { condition: service_healthy }
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: STAGES://:19092,CAMERAS://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: STAGES://kafka:19092,CAMERAS://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STAGES:PLAINTEXT,CAMERAS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STAGES
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # One broker. Checkpoints are transactions, so their log needs this too.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 30s
      timeout: 20s
      start_period: 60s
    restart: unless-stopped

  ingest: { <<: *stage, command: [ingest] }
  detector:
    <<: *stage
    command: [detector]
    build: { context: .., dockerfile: deploy/Dockerfile }
  species: { <<: *stage, command: [species] }
  sorting: { <<: *stage, command: [sorting] }
  volume: { <<: *stage, command: [volume] }
  fraud: { <<: *stage, command: [fraud] }
  webhook: { <<: *stage, command: [webhook], profiles: [webhook] }
  dashboard:
    <<: *stage
    command: [dashboard]
    environment:
      <<: *stage-environment
      MILLSIGHT_DASHBOARD__PASSWORD: ${DASHBOARD_PASSWORD:?choose one of 8 characters or more}
    ports: ["127.0.0.1:8000:8000"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's admin}
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  kafka:
  data:
  prometheus:
  grafana:
