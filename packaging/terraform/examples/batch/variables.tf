variable "name" {
  description = "How the compute environment's name begins."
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
  description = "Tags for the instances."
  type        = map(string)
  default     = { Name = "crunch" }
}

variable "ami_id" {
  description = "An ECS-optimized Amazon Linux 2023 image."
  type        = string
}

variable "canary_job_definition" {
  description = "A job definition that must succeed on each new environment. Batch calls one VALID even if its instances never join."
  type        = string
  default     = null
}

variable "replaces" {
  description = "The environment that served the queue before this configuration, if there was one."
  type        = string
  default     = null
}

variable "retry" {
  description = "The id of a rollout whose rejection is to be lifted. The apply that is refused gives it."
  type        = string
  default     = null
}
