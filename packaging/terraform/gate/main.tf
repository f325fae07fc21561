# Holds an apply until a group is ready. Terraform destroys a group that
# create_before_destroy has replaced only after this has passed.

terraform {
  required_version = ">= 1.5"
}

# Nothing can be released before the first group exists, so that group may pass
# without code. A later one may not: it would take the place of one that serves.
resource "terraform_data" "first_group" {
  input = var.scaling_group

  lifecycle {
    ignore_changes = [input]
  }
}

resource "terraform_data" "wait" {
  triggers_replace = [var.scaling_group]

  provisioner "local-exec" {
    command = <<-SH
      "$GATE_PROGRAM" wait --region="$GATE_REGION" --table="$GATE_TABLE" --asg="$GATE_GROUP" --timeout="$GATE_TIMEOUT" \
        --allow-no-revision="$GATE_ALLOW_NO_REVISION" --allow-empty="$GATE_ALLOW_EMPTY" \
        --codedeploy-application="$GATE_APPLICATION" --codedeploy-group="$GATE_DEPLOYMENT_GROUP"
    SH
    environment = merge(var.environment, {
      GATE_PROGRAM           = var.program
      GATE_REGION            = var.region
      GATE_TABLE             = var.table
      GATE_GROUP             = var.scaling_group
      GATE_TIMEOUT           = var.timeout
      GATE_ALLOW_NO_REVISION = coalesce(var.allow_no_revision, terraform_data.first_group.output == var.scaling_group)
      GATE_ALLOW_EMPTY       = var.allow_empty
      GATE_APPLICATION       = try(var.codedeploy.application, "")
      GATE_DEPLOYMENT_GROUP  = try(var.codedeploy.group, "")
    })
  }
}
