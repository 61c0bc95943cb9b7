services:
  softmax:
    build:
      context: .
      args:
        EMBEDDER: ${SOFTMAX_EMBEDDER:-}
    image: softmax-service
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      # Safe only while the port above stays on 127.0.0.1. To publish it further, set a key.
      SOFTMAX_ALLOW_ANONYMOUS: "true"
      SOFTMAX_API_KEY: ${SOFTMAX_API_KEY:-}
      SOFTMAX_PREDICT_KEY: ${SOFTMAX_PREDICT_KEY:-}
    volumes:
      - models:/models
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 40s

volumes:
  models:
