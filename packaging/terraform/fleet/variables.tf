variable "table" {
  description = "The table's name."
  type        = string
  default     = "rollcall"
}

variable "package" {
  description = "The deb or rpm that hosts install: its s3:// or https:// URL, and its SHA-256."
  type        = object({ url = string, sha256 = string })

  validation {
    condition     = can(regex("^(s3|https?)://[^/]+/[^?]*\\.(deb|rpm|tar\\.gz)(\\?.*)?$", var.package.url))
    error_message = "The package's url must be the s3:// or https:// URL of a .deb, .rpm or .tar.gz."
  }
  validation {
    condition     = can(regex("^[0-9a-f]{64}$", var.package.sha256))
    error_message = "The package's sha256 must be 64 lower-case hexadecimal digits."
  }
}

variable "role_name" {
  description = "The instance role that gets the host policy."
  type        = string
}

variable "scaling_group" {
  description = "The Auto Scaling group's name, or its prefix and *. Give text, not the group's attribute: the group depends on this module."
  type        = string
}

variable "codedeploy" {
  description = "The deployment group, for the roll call. Give its name as text, because it is made after the Auto Scaling group."
  type = object({
    application = string
    group       = string
    max_wait    = optional(string)
    agent_check = optional(string)
    # Unless this is false, all new hosts install at once whenever no outdated instance is serving.
    parallel = optional(bool)
    # Left out, hosts get codedeploy:StopDeployment on their deployment groups. true grants it on the whole
    # account, and false turns the feature and the grant off.
    stop_stalled = optional(bool)
    # This grants codedeploy:UpdateDeploymentGroup, with which a host could change the whole deployment group.
    ignore_alarms = optional(bool)
    # Further deployment groups, as APP/GROUP, each installed after the one before.
    then = optional(list(string), [])
  })
  default = null

  validation {
    condition     = var.codedeploy == null ? true : alltrue([for g in var.codedeploy.then : can(regex("^[^/]+/[^/]+$", g))])
    error_message = "Each entry of codedeploy.then must be APP/GROUP."
  }
  validation {
    condition     = var.codedeploy == null ? true : length(setsubtract(var.codedeploy.then, ["${var.codedeploy.application}/${var.codedeploy.group}"])) == length(var.codedeploy.then)
    error_message = "No deployment group may be named twice."
  }
}

variable "cluster" {
  description = "The ECS cluster's name, for draining."
  type        = string
  default     = null

  validation {
    condition     = var.cluster == null || can(regex("^[\\w-]+$", var.cluster))
    error_message = "The cluster must be a name, not an ARN."
  }
}

variable "drain" {
  description = "How hosts drain. What is left out keeps the daemon's default."
  type = object({
    # The path of a program to run on each notice.
    handler          = optional(string)
    timeout_minutes  = optional(number)
    stop_standalone  = optional(bool, false)
    on_rebalance     = optional(bool)
    maintenance_lead = optional(string)
  })
  default  = {}
  nullable = false

  validation {
    condition     = coalesce(var.drain.timeout_minutes, 1) >= 1 && coalesce(var.drain.timeout_minutes, 1) <= 480
    error_message = "The drain's timeout_minutes must be 1 to 480, which is about as long as the hook can hold a host."
  }
}

variable "metrics" {
  description = "Serves metrics beyond loopback, and opens the port on the hosts' security group to Prometheus's."
  type = object({
    host_security_group_id       = string
    prometheus_security_group_id = string
  })
  default = null
}
