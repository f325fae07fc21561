variable "region" {
  description = "The region, which holds the table too."
  type        = string
}

variable "table" {
  description = "The table's name."
  type        = string
  default     = "rollcall"
}

variable "name" {
  description = "The service's name, with which other names begin."
  type        = string
  default     = "api"
}

variable "cluster" {
  description = "The name of the cluster to make."
  type        = string
  default     = "prod"
}

variable "package" {
  description = "The rpm, from the table module's packages output."
  type        = object({ url = string, sha256 = string })
}

variable "subnet_ids" {
  description = "Subnets of one VPC, in at least two zones, from which hosts can reach AWS's APIs."
  type        = list(string)
}

variable "prometheus_security_group_id" {
  description = "The security group that may scrape the hosts."
  type        = string
  default     = null
}

variable "instance_type" {
  description = "The hosts' type."
  type        = string
  default     = "t3.small"
}

variable "size" {
  description = "How many hosts serve."
  type        = number
  default     = 2
}

variable "ami_id" {
  description = "An ECS-optimized Amazon Linux image. Changing it replaces the hosts."
  type        = string
}

variable "image" {
  description = "A container image that serves HTTP on port 80. Changing it replaces the hosts."
  type        = string
}

variable "retry" {
  description = "The id of a rollout whose rejection is to be lifted. The apply that is refused gives it."
  type        = string
  default     = null
}
