# The policy that `rollcall iam-policy host` prints, and the right to read the
# package. A test keeps the two equal.

data "aws_partition" "this" {}
data "aws_region" "this" {}
data "aws_caller_identity" "this" {}

locals {
  arn = { for service in ["autoscaling", "codedeploy", "dynamodb", "ec2", "ecs"] :
    service => "arn:${data.aws_partition.this.partition}:${service}:${data.aws_region.this.region}:${data.aws_caller_identity.this.account_id}"
  }
  fleets     = var.codedeploy == null ? ["/"] : concat(["${var.codedeploy.application}/${var.codedeploy.group}"], var.codedeploy.then)
  partitions = [for fleet in local.fleets : "fleet#${fleet}"]
  group_arns = [for fleet in local.fleets : "${local.arn.codedeploy}:deploymentgroup:${fleet}"]
  table_arn  = "${local.arn.dynamodb}:table/${var.table}"
  in_cluster = { ArnLike = { "ecs:cluster" = ["${local.arn.ecs}:cluster/${coalesce(var.cluster, "*")}"] } }

  every_host = [
    {
      Sid       = "Register"
      Action    = ["dynamodb:UpdateItem"]
      Resource  = [local.table_arn]
      Condition = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = concat(["fleets"], local.partitions) } }
    },
    {
      Sid       = "ReadRoster"
      Action    = ["dynamodb:GetItem", "dynamodb:Query"]
      Resource  = [local.table_arn]
      Condition = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = local.partitions } }
    },
    {
      Sid      = "FindMembers"
      Action   = ["autoscaling:DescribeAutoScalingGroups"]
      Resource = ["*"]
    },
    {
      Sid      = "FindHooks"
      Action   = ["autoscaling:DescribeAutoScalingInstances", "autoscaling:DescribeLifecycleHooks"]
      Resource = ["*"]
    },
    {
      Sid      = "HoldAndRelease"
      Action   = ["autoscaling:CompleteLifecycleAction", "autoscaling:RecordLifecycleActionHeartbeat"]
      Resource = ["${local.arn.autoscaling}:autoScalingGroup:*:autoScalingGroupName/${var.scaling_group}"]
    },
  ]
  roll_call = [
    {
      Sid       = "ForgetTerminated"
      Action    = ["dynamodb:DeleteItem"]
      Resource  = [local.table_arn]
      Condition = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = local.partitions } }
    },
    {
      Sid      = "ReadTags"
      Action   = ["ec2:DescribeInstances"]
      Resource = ["*"]
    },
    {
      Sid      = "CatchUp"
      Action   = ["codedeploy:BatchGetDeployments", "codedeploy:CreateDeployment", "codedeploy:GetDeploymentGroup", "codedeploy:ListDeployments"]
      Resource = local.group_arns
    },
    {
      Sid      = "ReadTargets"
      Action   = ["codedeploy:BatchGetDeploymentTargets", "codedeploy:ListDeploymentTargets"]
      Resource = ["*"]
    },
    {
      Sid      = "KnownRevisions"
      Action   = ["codedeploy:GetApplicationRevision"]
      Resource = distinct([for fleet in local.fleets : "${local.arn.codedeploy}:application:${split("/", fleet)[0]}"])
    },
    {
      Sid      = "DeploymentConfigs"
      Action   = ["codedeploy:GetDeploymentConfig"]
      Resource = ["${local.arn.codedeploy}:deploymentconfig:*"]
    },
  ]
  draining = [{
    Sid       = "Drain"
    Action    = ["ecs:DescribeContainerInstances", "ecs:DescribeServices", "ecs:DescribeTasks", "ecs:GetTaskProtection", "ecs:ListTasks", "ecs:UpdateContainerInstancesState"]
    Resource  = ["*"]
    Condition = local.in_cluster
  }]
  stop_stalled = [{
    Sid      = "StopStalled"
    Action   = ["codedeploy:StopDeployment"]
    Resource = try(var.codedeploy.stop_stalled == true, false) ? ["*"] : local.group_arns
  }]
  ignore_alarms = [{
    Sid      = "IgnoreAlarms"
    Action   = ["codedeploy:UpdateDeploymentGroup"]
    Resource = local.group_arns
  }]
  set_turn_tags = [{
    Sid      = "SetTurnTags"
    Action   = ["ec2:CreateTags"]
    Resource = ["${local.arn.ec2}:instance/*"]
    Condition = {
      # The key is the caller's instance, and IAM's variable is the id of the one that is tagged.
      ArnLike                     = { "ec2:SourceInstanceARN" = ["${local.arn.ec2}:instance/$${ec2:InstanceID}"] }
      "ForAllValues:StringEquals" = { "aws:TagKeys" = [for fleet in local.further : local.turn_tags[fleet].key] }
      StringEqualsIfExists        = { for tag in local.turn_tags : "aws:RequestTag/${tag.key}" => [tag.value] }
    }
  }]
  stop_standalone = [{
    Sid       = "StopStandalone"
    Action    = ["ecs:StopTask"]
    Resource  = ["*"]
    Condition = local.in_cluster
  }]
  read_package = [{
    Sid      = "ReadPackage"
    Action   = ["s3:GetObject"]
    Resource = ["arn:${data.aws_partition.this.partition}:s3:::${trimprefix(var.package.url, "s3://")}"]
  }]

  statements = concat(
    local.every_host,
    [for s in local.roll_call : s if var.codedeploy != null],
    [for s in local.draining : s if var.cluster != null],
    [for s in local.stop_stalled : s if try(var.codedeploy.stop_stalled != false, false)],
    [for s in local.ignore_alarms : s if try(var.codedeploy.ignore_alarms == true, false)],
    [for s in local.set_turn_tags : s if length(local.further) > 0],
    [for s in local.stop_standalone : s if var.drain.stop_standalone],
    [for s in local.read_package : s if startswith(var.package.url, "s3://")],
  )
}

# A group's create_before_destroy spreads to this resource. With a fixed name,
# deleting the old policy could delete the new one.
resource "aws_iam_role_policy" "host" {
  name_prefix = "rollcall-"
  role        = var.role_name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [for s in local.statements : merge(s, { Effect = "Allow" })]
  })

  lifecycle {
    precondition {
      condition     = var.codedeploy != null || var.cluster != null || var.ready != null || var.drain.handler != null
      error_message = "Set codedeploy, cluster, ready or drain.handler: with none, the daemon has no work."
    }
    precondition {
      condition     = !var.drain.stop_standalone || var.cluster != null
      error_message = "drain.stop_standalone needs a cluster: without one, hosts could stop any task in the account."
    }
  }
}
