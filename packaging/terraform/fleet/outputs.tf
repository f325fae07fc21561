output "user_data" {
  description = "The script that installs rollcalld. A group launched with it is made after the host policy, and destroyed before it."
  value       = local.user_data
  depends_on  = [aws_iam_role_policy.host]
}

output "hook" {
  description = "The arguments of the group's initial_lifecycle_hook. It too orders the group after the host policy."
  value = {
    name                 = "rollcall-drain"
    lifecycle_transition = "autoscaling:EC2_INSTANCE_TERMINATING"
    heartbeat_timeout    = 300        # a dead daemon holds a host only briefly
    default_result       = "CONTINUE" # ABANDON would cancel other hooks
  }
  depends_on = [aws_iam_role_policy.host]
}

output "delete_timeout" {
  description = "A delete time-out for the group that outlasts a drain."
  value       = "${local.drain_minutes + 15}m"
}

output "policy" {
  description = "The host policy, as JSON."
  value       = aws_iam_role_policy.host.policy
}
