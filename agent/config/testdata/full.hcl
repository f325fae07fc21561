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

codedeploy {
  application = "shop"
  group       = "web"
  max_wait    = "5m"
  agent_check = <<-EOT
    test -e "$${PID_FILE}"
  EOT
}
