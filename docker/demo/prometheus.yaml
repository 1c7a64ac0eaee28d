global:
  scrape_interval: 5s

scrape_configs:
  - job_name: saccade
    static_configs:
      - targets: ["saccade:8470"]
