# Every setting, away from its default.
table     = "fleet"
listen    = ":9000"
state_dir = "/srv/état"

log {
  level  = "debug"
  format = "json"
}

lease {
  ttl = "30s"
}

drain {
  ecs_agent_url    = "http://127.0.0.1:9001"
  hook             = "bye"
  timeout          = "1h"
  standalone       = "stop"
  maintenance_lead = "2h"
  on_maintenance   = false
  on_rebalance     = true
}

ready {
  check   = "curl -f localhost"
  timeout = "10m"
}

launch {
  hook = "hello"
}

codedeploy {
  parallel      = false
  stop_stalled  = "false"
  ignore_alarms = true

  application = "shop"
  group       = "web"
  max_wait    = "5m"
  agent_check = <<-EOT
    test -e "$${PID_FILE}"
  EOT
}
