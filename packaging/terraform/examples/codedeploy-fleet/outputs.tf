output "scaling_group" {
  description = "The Auto Scaling group's name."
  value       = aws_autoscaling_group.this.name
}

output "url" {
  description = "Where the load balancer serves, inside the VPC."
  value       = module.base.balancer.url
}
