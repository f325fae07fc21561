# What the examples take for granted, and the roles that rollcall runs as.
# It is never destroyed: the clean-up removes it, as it must after a kill.

terraform {
  required_version = ">= 1.5"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.0"
    }
  }
}

data "aws_caller_identity" "this" {}
data "aws_partition" "this" {}
data "aws_region" "this" {}

locals {
  name         = "${var.prefix}stage"
  aws_policies = "arn:${data.aws_partition.this.partition}:iam::aws:policy/service-role"
  has_ec2      = var.probes != null

  # Roles for AWS's services, with the managed policy of each.
  services = merge(
    var.network ? { execution = { service = "ecs-tasks", policy = "AmazonECSTaskExecutionRolePolicy" } } : {},
    local.has_ec2 ? {
      host       = { service = "ec2", policy = "AmazonEC2ContainerServiceforEC2Role" }
      codedeploy = { service = "codedeploy", policy = "AWSCodeDeployRole" }
    } : {},
  )
}

resource "aws_s3_bucket" "this" {
  bucket = var.bucket
}

resource "aws_s3_object" "bundle" {
  for_each = var.bundles

  bucket = aws_s3_bucket.this.id
  key    = each.key
  source = each.value
}

module "table" {
  source = "../../../../packaging/terraform/table"

  name                = var.table
  deletion_protection = false
  bucket              = aws_s3_bucket.this.id
  packages            = var.packages
}

resource "aws_iam_role" "rollcall" {
  for_each = var.roles

  name = each.key
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { AWS = "arn:${data.aws_partition.this.partition}:iam::${data.aws_caller_identity.this.account_id}:root" }
    }]
  })
}

resource "aws_iam_role_policy" "rollcall" {
  for_each = merge([for role, policies in var.roles : {
    for kind, policy in policies : "${role}/${kind}" => { role = role, kind = kind, policy = policy }
  }]...)

  role   = aws_iam_role.rollcall[each.value.role].name
  name   = each.value.kind
  policy = each.value.policy
}

resource "aws_iam_role" "service" {
  for_each = local.services

  name = "${local.name}-${each.key}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "${each.value.service}.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "service" {
  for_each = local.services

  role       = aws_iam_role.service[each.key].name
  policy_arn = "${local.aws_policies}/${each.value.policy}"
}

resource "aws_ecs_cluster" "fargate" {
  count = var.network ? 1 : 0

  name = local.name
}

resource "aws_ecs_cluster_capacity_providers" "fargate" {
  count = var.network ? 1 : 0

  cluster_name       = aws_ecs_cluster.fargate[0].name
  capacity_providers = ["FARGATE", "FARGATE_SPOT"]
}

output "stage" {
  value = {
    subnets          = aws_subnet.this[*].id
    security_groups  = aws_security_group.this[*].id
    cluster          = one(aws_ecs_cluster.fargate[*].name)
    execution_role   = try(aws_iam_role.service["execution"].arn, null)
    instance_profile = one(aws_iam_instance_profile.host[*].arn)
    job_definition   = one(aws_batch_job_definition.this[*].name)
    linux_ami        = one(data.aws_ssm_parameter.linux[*].insecure_value)
    ecs_ami          = one(data.aws_ssm_parameter.ecs[*].insecure_value)
    package          = try(module.table.packages.rpm, null)
  }
}
