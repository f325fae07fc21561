variable "name" {
  description = "The function's name."
  type        = string
  default     = "thumbs"
}

variable "bucket" {
  description = "A bucket in the function's region, with no rule that expires the zips."
  type        = string
}

variable "source_dir" {
  description = "The folder to zip. With null, or with an earlier label, the label selects a zip that is kept."
  type        = string
  default     = null
}

variable "label" {
  description = "A name for this code, such as v1."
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
