variable "name" {
  description = "Name of the compute environment."
  type        = string
  default     = "crunch"
}

variable "queue_name" {
  description = "Name of the job queue."
  type        = string
  default     = "jobs"
}

variable "instance_types" {
  description = "Instance types or families, all of the AMI's architecture."
  type        = list(string)
  default     = ["m5"]
}

variable "instance_profile_arn" {
  description = "Instance profile whose role lets an instance join an ECS cluster."
  type        = string
}

variable "subnet_ids" {
  description = "Subnets for the instances."
  type        = list(string)
}

variable "security_group_ids" {
  description = "Security groups for the instances."
  type        = list(string)
}

variable "instance_tags" {
  description = "Tags for the instances. Change them with --instance-tag first, and then here."
  type        = map(string)
  default     = { Name = "crunch" }
}
