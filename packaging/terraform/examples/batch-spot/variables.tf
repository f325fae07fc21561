variable "queue_name" {
  description = "Name of the job queue."
  type        = string
  default     = "jobs"
}

variable "ami_ids" {
  description = "The AMI of each environment."
  type        = object({ SPOT = string, EC2 = string })
}

variable "instances" {
  description = "What both environments launch, and where."
  type = object({
    types              = list(string)
    profile_arn        = string
    subnet_ids         = list(string)
    security_group_ids = list(string)
  })
}
