variable "name" {
  description = "The function's name."
  type        = string
  default     = "resize"
}

variable "image" {
  description = "The image to follow, in ECR in the function's region."
  type        = string
}

variable "first_image" {
  description = "The image to create the function with, if the tag names an index. Lambda itself takes none."
  type        = string
  default     = null
}

variable "memory_size" {
  description = "Its memory in MiB, as an example of a setting."
  type        = number
  default     = 128
}

variable "retry" {
  description = "The id of a rollout whose rejection is to be lifted. The apply that is refused gives it."
  type        = string
  default     = null
}
