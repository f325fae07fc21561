variable "scaling_group" {
  description = "The name attribute of the Auto Scaling group. The gate runs whenever it changes."
  type        = string
}

variable "region" {
  description = "The group's region. The command cannot see the provider's."
  type        = string
}

variable "table" {
  description = "The table's name."
  type        = string
  default     = "rollcall"
}

variable "codedeploy" {
  description = "The deployment group. With it, the gate can explain a group on which no daemon ever starts."
  type        = object({ application = string, group = string })
  default     = null
}

variable "timeout" {
  description = "How long to wait. Allow for a boot, the roll call and an install."
  type        = string
  default     = "15m"
}

variable "allow_no_revision" {
  description = "Whether a group passes while nothing has been released. By default only the gate's first group does."
  type        = bool
  default     = null
}

variable "allow_empty" {
  description = "Whether a group passes with a desired capacity of 0."
  type        = bool
  default     = false
}

variable "program" {
  description = "The path of rollcall, where Terraform runs."
  type        = string
  default     = "rollcall"
}

variable "environment" {
  description = "More variables for the command, such as AWS_PROFILE. It cannot see the provider's credentials."
  type        = map(string)
  default     = {}
}
