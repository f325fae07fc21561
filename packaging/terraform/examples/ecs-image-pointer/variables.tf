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

variable "parameter" {
  description = "The SSM parameter that holds the image. It must exist before the first plan."
  type        = string
  default     = "/rollcall/app/image"
}

variable "memory" {
  description = "The container's memory, in MiB."
  type        = number
  default     = 256
}
