variable "prefix" {
  description = "How every name begins."
  type        = string
}

variable "bucket" {
  description = "The bucket's name."
  type        = string
}

variable "table" {
  description = "The table's name."
  type        = string
}

variable "image" {
  description = "The image of jobs, and of the probes' tasks."
  type        = string
}

variable "network" {
  description = "Whether anything runs in a VPC."
  type        = bool
}

variable "roles" {
  description = "For each role that rollcall runs as, the policies that it has printed, by kind."
  type        = map(map(string))
}

variable "packages" {
  description = "The path of the rpm, under the key rpm, if there are hosts."
  type        = map(string)
}

variable "bundles" {
  description = "The paths of CodeDeploy's revisions, by key."
  type        = map(string)
}

variable "probes" {
  description = "What the probes work on. With none, nothing is made for EC2."
  type = object({
    name          = string
    hosts         = number
    instance_type = string
    groups        = map(object({ rolls_back = bool }))
  })
}
