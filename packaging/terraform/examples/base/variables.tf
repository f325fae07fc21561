variable "name" {
  description = "What the resources are named for."
  type        = string
}

variable "subnet_ids" {
  description = "The load balancer's subnets."
  type        = list(string)
}

variable "served_by" {
  description = "The security group that the load balancer may reach: hosts, or one more of this name."
  type        = string
  default     = "hosts"
}

variable "managed_policies" {
  description = "An AWS managed policy, by its path and name, for the role codedeploy and perhaps for host."
  type        = map(string)
}
