# A group whose hosts are replaced, a fifth at a time, whenever its launch template changes.
# The apply waits for that, and fails if the new hosts do not prove themselves.

provider "aws" {
  region = var.region
}

provider "rollcall" {
  region = var.region
}

resource "aws_launch_template" "this" {
  name_prefix   = "${var.name}-"
  image_id      = var.ami_id
  instance_type = "m5.large"

  metadata_options {
    http_tokens = "required"
  }
}

resource "aws_autoscaling_group" "this" {
  name                = var.name
  min_size            = var.size
  max_size            = var.size + ceil(var.size / 5) # room for one batch
  vpc_zone_identifier = var.subnet_ids
  target_group_arns   = var.target_group_arns

  launch_template {
    id      = aws_launch_template.this.id
    version = aws_launch_template.this.latest_version
  }
  lifecycle {
    # rollcall sets the version, so that it can put the old one back.
    ignore_changes = [launch_template[0].version]
  }
}

resource "rollcall_host_rollout" "this" {
  scaling_group           = aws_autoscaling_group.this.name
  launch_template_version = aws_launch_template.this.latest_version
  timeout                 = var.timeout
}
