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
  validation {
    condition     = var.codedeploy == null ? true : length(var.codedeploy.then) <= 9
    error_message = "The list codedeploy.then may name at most 9 deployment groups."
  }
  validation {
    condition     = var.codedeploy == null ? true : alltrue([for g in var.codedeploy.then : length("rollcall:${g}") <= 128])
    error_message = "An entry of codedeploy.then is too long: its turn tag, rollcall:APP/GROUP, would be over EC2's limit of 128 characters."
  }
}

variable "ready" {
  description = "A shell command that must exit 0, after any installs, before a host is ready, and how long that may take."
  type = object({
    check           = string
    timeout_minutes = optional(number)
  })
  default = null

  validation {
    condition     = var.ready == null ? true : can(regex("\\S", var.ready.check))
    error_message = "The ready check must be a shell command. A blank one would pass on any host."
  }
  validation {
    condition     = var.ready == null ? true : coalesce(var.ready.timeout_minutes, 1) >= 1 && coalesce(var.ready.timeout_minutes, 1) <= 2880
    error_message = "The ready check's timeout_minutes must be 1 to 2880."
  }
}

variable "launch_hook" {
  description = "The hook that holds a new host until it is ready. This module does not add it: see the output of the same name."
  type = object({
    name = optional(string)
    # In seconds. It must cover the time from an instance's launch until its daemon starts.
    heartbeat_timeout = optional(number, 600)
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.launch_hook.name == null || can(regex("^[A-Za-z0-9_/-]{1,255}$", var.launch_hook.name))
    error_message = "The launch hook's name must be 1 to 255 letters, digits, dashes, underscores and slashes."
  }
  validation {
    condition     = var.launch_hook.name != "rollcall-drain"
    error_message = "The launch hook cannot be named rollcall-drain, which is the terminate hook."
  }
  validation {
    condition     = var.launch_hook.heartbeat_timeout >= 30 && var.launch_hook.heartbeat_timeout <= 7200
    error_message = "The launch hook's heartbeat_timeout must be 30 to 7200 seconds."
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
    on_maintenance   = optional(bool)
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
