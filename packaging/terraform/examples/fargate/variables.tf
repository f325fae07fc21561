variable "region" {
  description = "The region."
  type        = string
}

variable "cluster" {
  description = "The name of a cluster that has the FARGATE and FARGATE_SPOT capacity providers."
  type        = string
}

variable "name" {
  description = "What the names of the services and their families begin with."
  type        = string
  default     = "shop"
}

variable "image" {
  description = "The image and the tag to follow."
  type        = string
}

variable "migrate" {
  description = "The command that migrates the database."
  type        = string
  default     = "bin/migrate up"
}

variable "network" {
  description = "Where the tasks run. Without a NAT gateway or endpoints, they need a public address to pull the image."
  type = object({
    subnet_ids         = list(string)
    security_group_ids = list(string)
    public_ip          = optional(bool, false)
  })
}

variable "execution_role_arn" {
  description = "A role that can pull the image and write the logs."
  type        = string
}

variable "schedule_role_arn" {
  description = "A role with which EventBridge Scheduler can run the nightly task. With none, there is no schedule."
  type        = string
  default     = null
}
