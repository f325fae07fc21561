output "user_data" {
  description = "The script that installs rollcalld. A group launched with it is made after the host policy, and destroyed before it."
  value       = local.user_data
  depends_on  = [aws_iam_role_policy.host]
}

# Give either hook to a group that exists with aws_autoscaling_lifecycle_hook.
# Adding, changing or removing an initial_lifecycle_hook destroys the group, unless it is in ignore_changes.
output "hook" {
  description = "The arguments of the terminate hook, which holds a host while it drains. It too orders the group after the host policy."
  value = {
    name                 = "rollcall-drain"
    lifecycle_transition = "autoscaling:EC2_INSTANCE_TERMINATING"
    heartbeat_timeout    = 300        # a dead daemon holds a host only briefly
    default_result       = "CONTINUE" # ABANDON would cancel other hooks
  }
  depends_on = [aws_iam_role_policy.host]
}

output "launch_hook" {
  description = "The arguments of the launch hook, which holds a new host until it is ready. It too orders the group after the host policy."
  value = {
    name                 = coalesce(var.launch_hook.name, "rollcall-launch")
    lifecycle_transition = "autoscaling:EC2_INSTANCE_LAUNCHING"
    heartbeat_timeout    = var.launch_hook.heartbeat_timeout
    default_result       = "ABANDON" # a host whose daemon never starts is replaced
  }
  depends_on = [aws_iam_role_policy.host]
}

output "turn_tag_filters" {
  description = "For each entry of codedeploy.then, the one ec2_tag_filter by which that deployment group should select."
  value       = { for fleet, tag in local.turn_tags : fleet => merge(tag, { type = "KEY_AND_VALUE" }) }
  depends_on  = [aws_iam_role_policy.host]
}

output "delete_timeout" {
  description = "A delete time-out for the group that outlasts a drain."
  value       = "${local.drain_minutes + 15}m"
}

output "policy" {
  description = "The host policy, as JSON."
  value       = aws_iam_role_policy.host.policy
}
