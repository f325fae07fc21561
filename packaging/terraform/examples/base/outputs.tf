# What uses a security group or a role is made after its rules and policies, and
# destroyed before them. A host needs both until its drain has ended.

output "security_groups" {
  description = "Their ids, by name."
  value       = { for name, group in aws_security_group.this : name => group.id }
  depends_on  = [aws_vpc_security_group_egress_rule.all, aws_vpc_security_group_ingress_rule.servers]
}

output "host_role" {
  description = "The instance role's name, and its profile's ARN."
  value       = { name = aws_iam_role.this["host"].name, profile_arn = aws_iam_instance_profile.host.arn }
  depends_on  = [aws_iam_role_policy_attachment.this]
}

output "codedeploy_role_arn" {
  description = "CodeDeploy's service role."
  value       = aws_iam_role.this["codedeploy"].arn
  depends_on  = [aws_iam_role_policy_attachment.this]
}

output "balancer" {
  description = "The load balancer, which has no listener yet."
  value       = { arn = aws_lb.this.arn, url = "http://${aws_lb.this.dns_name}" }
}

output "vpc_id" {
  description = "The subnets' VPC."
  value       = data.aws_vpc.this.id
}
