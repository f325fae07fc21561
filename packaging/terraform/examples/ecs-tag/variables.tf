variable "region" {
  description = "The region."
  type        = string
}

variable "cluster" {
  description = "The name of a cluster with EC2 hosts, whose role can pull the image."
  type        = string
}

variable "name" {
  description = "The name of the service, its task definition's family and its container."
  type        = string
  default     = "app"
}

variable "repository" {
  description = "The name of the ECR repository."
  type        = string
}

variable "tag" {
  description = "The tag to follow."
  type        = string
  default     = "latest"
}

variable "bake" {
  description = "How long a new image is watched before the apply commits to it, such as 10m."
  type        = string
  default     = null
}

variable "alarms" {
  description = "CloudWatch alarms that undo a deployment."
  type        = set(string)
  default     = null
}

variable "retry" {
  description = "The id of a rollout whose rejection is to be lifted. The apply that is refused gives it."
  type        = string
  default     = null
}
