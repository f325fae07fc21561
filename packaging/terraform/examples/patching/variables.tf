variable "region" {
  description = "The region, which holds the table too."
  type        = string
}

variable "name" {
  description = "The group's name."
  type        = string
  default     = "pool"
}

variable "ami_id" {
  description = "The hosts' image. Changing it replaces them."
  type        = string
}

variable "size" {
  description = "How many hosts serve."
  type        = number
  default     = 3
}

variable "subnet_ids" {
  description = "Where the hosts run."
  type        = list(string)
}

variable "target_group_arns" {
  description = "The target groups in which a new host must be healthy before an old one goes."
  type        = list(string)
  default     = []
}

variable "timeout" {
  description = "How long a batch may take to prove itself."
  type        = string
  default     = "20m"
}
