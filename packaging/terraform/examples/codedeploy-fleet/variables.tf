variable "region" {
  description = "The region, which holds the table too."
  type        = string
}

variable "table" {
  description = "The table's name."
  type        = string
  default     = "rollcall"
}

variable "application" {
  description = "The CodeDeploy application's name, with which other names begin."
  type        = string
  default     = "shop"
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

variable "install_minutes" {
  description = "The longest that one host's install takes, with a minute for the load balancer. It sets the gate's time-out."
  type        = number
  default     = 3
}

variable "ami_id" {
  description = "An Amazon Linux 2023 image. Changing it replaces the group."
  type        = string
}

variable "revision_bucket" {
  description = "The bucket that holds the application's revisions, in a folder of its name."
  type        = string
}

variable "revision" {
  description = "The bundle to serve, by its key in that folder, such as 1.zip. Leave it out if a pipeline makes the releases."
  type        = string
  default     = null
}

variable "health_check_type" {
  description = "Set ELB after the first release. Before it no host is healthy, and Auto Scaling would replace them for ever."
  type        = string
  default     = "EC2"
}
