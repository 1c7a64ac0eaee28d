# Saccade watching a demo camera, with Prometheus and Grafana:
#   docker compose -f docker/compose.yaml up
# Without a GPU, add -f docker/compose.cpu.yaml. The page is at http://localhost:8470, and the
# dashboard at http://localhost:3000. Neither asks for a password, so both are on loopback alone.
name: saccade

services:
  saccade:
    image: saccade
    build: {context: .., dockerfile: docker/Dockerfile}
    pull_policy: build
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:8470:8470"]
    tmpfs: [/tmp]
    volumes:
      # The folder, since a mounted file would go stale when an editor replaces it.
      - ./demo/saccade:/etc/saccade:ro
      - saccade:/var/lib/saccade
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu, compute, utility, video]}

  camera:
    build: demo/camera
    restart: unless-stopped

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./demo/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus

  grafana:
    image: docker.io/grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/saccade.json
    volumes:
      - ./demo/grafana/datasources.yaml:/etc/grafana/provisioning/datasources/saccade.yaml:ro
      - ./demo/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/saccade.yaml:ro
      - ./demo/grafana/saccade.json:/etc/grafana/dashboards/saccade.json:ro

volumes:
  saccade:
  prometheus:
