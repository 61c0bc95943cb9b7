# Two stateless replicas behind a proxy, sharing one registry in your bucket:
#   SOFTMAX_MODELS_DIR=s3://bucket/prefix SOFTMAX_API_KEY=… AWS_ACCESS_KEY_ID=… \
#   AWS_SECRET_ACCESS_KEY=… docker compose -f docker-compose.replicas.yml up
x-replica: &replica
  build:
    context: .
    args: { EXTRAS: s3 }
  environment:
    SOFTMAX_MODELS_DIR: ${SOFTMAX_MODELS_DIR:?give the registry as s3://bucket/prefix}
    SOFTMAX_API_KEY: ${SOFTMAX_API_KEY:?behind a proxy, every caller needs a key}
    # These are passed on if they are set.
    SOFTMAX_PREDICT_KEY:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_REGION:
    AWS_ENDPOINT_URL:
    AWS_ALLOW_HTTP:
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 40s

services:
  replica-1: *replica
  replica-2: *replica
  proxy:
    image: caddy:2-alpine
    ports:
      - "127.0.0.1:8000:8000"
    configs:
      - { source: caddyfile, target: /etc/caddy/Caddyfile }
    depends_on:
      replica-1: { condition: service_healthy }
      replica-2: { condition: service_healthy }
    restart: unless-stopped

configs:
  caddyfile:
    content: |
      {
        admin off
      }
      :8000 {
        reverse_proxy replica-1:8000 replica-2:8000 {
          lb_policy least_conn
          lb_try_duration 5s
          health_uri /health/ready
          health_interval 5s
          # Shorter than the replicas' own, so that the proxy never reuses a closing connection.
          transport http {
            keepalive 60s
          }
        }
      }
