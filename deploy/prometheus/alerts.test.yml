# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy mill raises nothing
    interval: 1m
    input_series:
      - { series: 'up{service="ingest"}', values: 1x90 }
      - { series: 'millsight_partitions{stage="detector"}', values: 8x90 }
      - { series: 'millsight_partitions{stage="species"}', values: 8x90 }
      - { series: 'millsight_partitions{stage="sorting"}', values: 2x90 }
      - { series: 'millsight_partitions{stage="volume", instance="working"}', values: 3x90 }
      - { series: 'millsight_partitions{stage="volume", instance="standing by"}', values: 0x90 }
      - { series: 'millsight_partitions{stage="fraud"}', values: 3x90 }
      - { series: 'millsight_partitions{stage="dashboard"}', values: 16x90 }
      - { series: 'millsight_stage_healthy{stage="detector"}', values: 1x90 }
      - { series: 'millsight_lag_messages{stage="detector"}', values: 9000-50x90 }
      - { series: 'millsight_dead_letters_total{stage="detector"}', values: 3x90 }
      - { series: 'millsight_expired_messages_total{stage="detector"}', values: 0x90 }
      - { series: 'millsight_camera_up{camera="belt"}', values: 1x90 }
      - { series: 'millsight_faulty_frames_total{fault="black"}', values: 7x90 }
      - { series: 'millsight_ingest_frames_total{camera="belt", outcome="sent"}', values: 0+1800x90 }
      - { series: 'millsight_ingest_frames_total{camera="belt", outcome="shed"}', values: 0+9x90 }
      - { series: millsight_deadline_misses_total, values: 1x90 }
      - { series: millsight_sort_plan_refused, values: 0x90 }
      - { series: 'millsight_species_answers_total{outcome="named"}', values: 0+22x90 }
      - { series: 'millsight_species_answers_total{outcome="blurred"}', values: 0+3x90 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 80m, exp_samples: [] }

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - { series: 'up{service="ingest"}', values: 0x90 }
      - { series: 'millsight_partitions{stage="detector"}', values: 8x90 }
      - { series: 'millsight_partitions{stage="species"}', values: 8x90 }
      - { series: 'millsight_partitions{stage="sorting"}', values: 2x90 }
      - { series: 'millsight_partitions{stage="volume"}', values: 0x90 }
      - { series: 'millsight_partitions{stage="dashboard"}', values: 16x90 }
      - { series: 'millsight_stage_healthy{stage="detector"}', values: 0x90 }
      - { series: 'millsight_lag_messages{stage="detector"}', values: 0+100x90 }
      - { series: 'millsight_dead_letters_total{stage="detector"}', values: 0x75 1x15 }
      - { series: 'millsight_expired_messages_total{stage="detector"}', values: 0x75 40x15 }
      - { series: 'millsight_camera_up{camera="belt"}', values: 0x90 }
      - { series: 'millsight_faulty_frames_total{fault="black"}', values: 0+900x90 }
      - { series: 'millsight_ingest_frames_total{camera="belt", outcome="sent"}', values: 0+1700x90 }
      - { series: 'millsight_ingest_frames_total{camera="belt", outcome="shed"}', values: 0+100x90 }
      - { series: millsight_deadline_misses_total, values: 0+1x90 }
      - { series: millsight_sort_plan_refused, values: 1x90 }
      - { series: 'millsight_species_answers_total{outcome="named"}', values: 0+15x90 }
      - { series: 'millsight_species_answers_total{outcome="blurred"}', values: 0+10x90 }
    promql_expr_test:
      - expr: count by (alertname, stage) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - { labels: '{alertname="StageMissing", stage="volume"}', value: 1 }
          - { labels: '{alertname="StageMissing", stage="fraud"}', value: 1 }
          - { labels: '{alertname="StageUnhealthy", stage="detector"}', value: 1 }
          - { labels: '{alertname="IngestMissing"}', value: 1 }
          - { labels: '{alertname="BacklogGrowing", stage="detector"}', value: 1 }
          - { labels: '{alertname="DeadLetters", stage="detector"}', value: 1 }
          - { labels: '{alertname="MessagesExpired", stage="detector"}', value: 1 }
          - { labels: '{alertname="CameraDown"}', value: 1 }
          - { labels: '{alertname="CameraFault"}', value: 1 }
          - { labels: '{alertname="FramesShed"}', value: 1 }
          - { labels: '{alertname="DeadlinesMissed"}', value: 1 }
          - { labels: '{alertname="SortPlanRefused"}', value: 1 }
          - { labels: '{alertname="SpeciesOftenUnknown"}', value: 1 }
