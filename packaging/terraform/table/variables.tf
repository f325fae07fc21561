variable "name" {
  description = "The table's name."
  type        = string
  default     = "rollcall"
}

variable "deletion_protection" {
  description = "Whether DynamoDB refuses to delete the table. The history of rollouts lives nowhere else."
  type        = bool
  default     = true
}

variable "packages" {
  description = "Paths of deb or rpm files to upload, by names of your choice. Keep each while a launch template uses it."
  type        = map(string)
  default     = {}
}

variable "bucket" {
  description = "An existing S3 bucket. It is required if there are packages."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the table and the packages."
  type        = map(string)
  default     = {}
}
