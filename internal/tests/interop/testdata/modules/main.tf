provider "aws" {
  s3_use_path_style = true
}

variable "name" {
  type = string
}

variable "then" {
  type    = list(string)
  default = ["shop/api", "logs,metrics/all"]
}

resource "aws_iam_role" "host" {
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_security_group" "this" {
  count = 2
}

module "table" {
  source   = "../../../../../packaging/terraform/table"
  name     = "shared"
  bucket   = "artifacts"
  packages = { rpm = "rollcall.rpm" }
}

module "web" {
  source        = "../../../../../packaging/terraform/fleet"
  table         = module.table.name
  package       = module.table.packages.rpm
  role_name     = aws_iam_role.host.name
  scaling_group = "web-*"
  codedeploy    = { application = "shop", group = var.name, parallel = true, stop_stalled = true, then = var.then }
}

module "defaults" {
  source        = "../../../../../packaging/terraform/fleet"
  table         = module.table.name
  package       = module.table.packages.rpm
  role_name     = aws_iam_role.host.name
  scaling_group = "defaults"
  codedeploy    = { application = "shop", group = "web" }
}

module "contrary" {
  source        = "../../../../../packaging/terraform/fleet"
  table         = module.table.name
  package       = module.table.packages.rpm
  role_name     = aws_iam_role.host.name
  scaling_group = "contrary"
  codedeploy    = { application = "shop", group = "web", parallel = false, stop_stalled = false, ignore_alarms = true }
}

variable "ready" {
  type = object({ check = string, timeout_minutes = optional(number) })
}

variable "launch_hook" {
  type    = object({ name = optional(string), heartbeat_timeout = optional(number) })
  default = { name = "hello", heartbeat_timeout = 900 }
}

module "checked" {
  source        = "../../../../../packaging/terraform/fleet"
  table         = module.table.name
  package       = module.table.packages.rpm
  role_name     = aws_iam_role.host.name
  scaling_group = "checked"
  ready         = var.ready
  launch_hook   = var.launch_hook
}

variable "cluster" {
  type    = string
  default = "prod"
}

module "api" {
  source        = "../../../../../packaging/terraform/fleet"
  table         = module.table.name
  package       = module.table.packages.rpm
  role_name     = aws_iam_role.host.name
  scaling_group = "api-hosts"
  cluster       = var.cluster
  drain         = { timeout_minutes = 45, stop_standalone = true }
  metrics = {
    host_security_group_id       = aws_security_group.this[0].id
    prometheus_security_group_id = aws_security_group.this[1].id
  }
}

module "plain" {
  source        = "../../../../../packaging/terraform/fleet"
  table         = module.table.name
  package       = module.table.packages.rpm
  role_name     = aws_iam_role.host.name
  scaling_group = "plain"
  drain         = { handler = "/opt/on notice" }
}

output "package" {
  value = module.table.packages.rpm
}

output "fleets" {
  value = {
    web      = module.web, api = module.api, plain = module.plain
    defaults = module.defaults, contrary = module.contrary, checked = module.checked
  }
}
