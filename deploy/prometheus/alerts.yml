groups:
  - name: millsight
    rules:
      - alert: StageMissing
        expr: >-
          label_replace(absent(millsight_partitions{stage="detector"} > 0), "stage", "detector", "", "")
          or label_replace(absent(millsight_partitions{stage="species"} > 0), "stage", "species", "", "")
          or label_replace(absent(millsight_partitions{stage="sorting"} > 0), "stage", "sorting", "", "")
          or label_replace(absent(millsight_partitions{stage="volume"} > 0), "stage", "volume", "", "")
          or label_replace(absent(millsight_partitions{stage="fraud"} > 0), "stage", "fraud", "", "")
          or label_replace(absent(millsight_partitions{stage="dashboard"} > 0), "stage", "dashboard", "", "")
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica of the {{ $labels.stage }} stage holds any partition"
      - alert: StageUnhealthy
        expr: millsight_stage_healthy == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.stage }} stage is stalled or cut off: its /healthz says why"
      - alert: IngestMissing
        expr: absent(up{service="ingest"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No ingest process answers"
      - alert: BacklogGrowing
        expr: >-
          sum by (stage) (millsight_lag_messages) > 300
          and sum by (stage) (deriv(millsight_lag_messages[5m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.stage }} stage falls behind: add replicas or cores"
      - alert: DeadLetters
        expr: sum by (stage) (increase(millsight_dead_letters_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.stage }} stage gave up on messages: see millsight dead-letters list"
      - alert: MessagesExpired
        expr: sum by (stage) (increase(millsight_expired_messages_total[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "Input of the {{ $labels.stage }} stage was deleted unread: counts are low"
      - alert: CameraDown
        expr: millsight_camera_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Camera {{ $labels.camera }} gives no frames"
      - alert: CameraFault
        expr: sum by (fault) (rate(millsight_faulty_frames_total[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A camera's pictures are unusable: {{ $labels.fault }}"
      - alert: FramesShed
        expr: >-
          sum by (camera) (rate(millsight_ingest_frames_total{outcome="shed"}[5m]))
          / sum by (camera) (rate(millsight_ingest_frames_total[5m])) > 0.01
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Camera {{ $labels.camera }} sheds over 1% of its frames"
      - alert: DeadlinesMissed
        expr: sum(increase(millsight_deadline_misses_total[5m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "Logs passed the kicker before their bin was chosen"
      - alert: SortPlanRefused
        expr: millsight_sort_plan_refused == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The changed settings file is invalid, so the old sort plan stays"
      - alert: SpeciesOftenUnknown
        expr: >-
          sum(increase(millsight_species_answers_total{outcome!="named"}[1h]))
          / (sum(increase(millsight_species_answers_total[1h])) > 50) > 0.3
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Over 30% of logs get no species: check light, focus and the model"
