# docs/monitoring.md says what to do about each alert.
groups:
  - name: rollcall
    rules:
      - alert: RollcallDown
        expr: >-
          up{job="rollcall"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "rollcalld on {{ $labels.instance }} does not answer."

      - alert: RollcallNodeFailed
        expr: >-
          rollcall_node_state{state=~"failed|blocked|unproven|refused|unreadable"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is {{ $labels.state }}, and will get no more deployments."

      - alert: RollcallNodeNotReady
        expr: >-
          sum by (fleet, instance) (rollcall_node_state{state=~"starting|waiting_for_agent|waiting|unselected|no_revision|deploying|retrying|checking|joining"}) == 1
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not been ready for 20 minutes."

      - alert: RollcallHeartbeatStale
        expr: >-
          time() - (rollcall_last_heartbeat_timestamp_seconds > 0) > 180
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write to the table."

      - alert: RollcallAccessDenied
        # increase() would miss a first denial, because the series starts at 1.
        expr: >-
          rollcall_aws_calls_total{outcome="denied"} > 0
          unless rollcall_aws_calls_total{outcome="denied"} == rollcall_aws_calls_total{outcome="denied"} offset 15m
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} was denied {{ $labels.operation }}."

      - alert: RollcallAWSFailing
        expr: >-
          sum by (fleet, instance) (rate(rollcall_aws_calls_total{outcome=~"throttled|unknown"}[10m]))
          / sum by (fleet, instance) (rate(rollcall_aws_calls_total[10m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Most of the calls from {{ $labels.instance }} to AWS are throttled or unanswered."

      - alert: RollcallRedundantDeployment
        expr: >-
          increase(rollcall_redundant_deployments_total[30m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} found a redundant deployment."

      - alert: RollcallDrainStuck
        expr: >-
          count by (fleet, instance, service, cause) (rollcall_drain_blocker{cause=~"no_room|deployment_limits|unhealthy_replacement|dead_agent"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The drain of {{ $labels.instance }} is held by {{ $labels.cause }}."

      - alert: RollcallDrainDeadlineNear
        expr: >-
          (rollcall_drain_deadline_timestamp_seconds > 0) - time() < 300
          and on (fleet, instance) rollcall_drain_blocker{cause!~"other_hook|load_balancer|handler_failed"}
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is about to go with tasks or its handler still running."

      - alert: RollcallDrainCutOff
        # The instance is often gone before the next scrape, so this goes by the last one before the deadline.
        expr: >-
          max by (fleet, instance, service, cause) (max_over_time((
          rollcall_drain_blocker{cause!~"other_hook|load_balancer|handler_failed"}
          and on (fleet, instance) (rollcall_drain_deadline_timestamp_seconds > 0) - time() < 10
          and on (fleet, instance) rollcall_drain_active{notice!="rebalance"} == 1
          )[15m:5s]))
        labels: {severity: critical}
        annotations:
          summary: "The deadline of {{ $labels.instance }} came with work still running: {{ $labels.cause }}."

      - alert: RollcallHandlerFailed
        expr: >-
          increase(rollcall_drain_handler_runs_total{outcome=~"failed|deadline"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The drain handler on {{ $labels.instance }} did not finish its work: {{ $labels.outcome }}."

      - alert: RollcallUndoStuck
        expr: >-
          rollcall_drain_undo_stuck == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no notice left, and cannot return to service."

      - alert: RollcallCannotDrain
        expr: >-
          rollcall_drain_problem == 1
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "A drain of {{ $labels.instance }} would fail at the {{ $labels.part }}."
