# What the codedeploy-fleet and ecs-service examples stand on, and what you probably
# have already: an internal load balancer, security groups and two roles. Nothing here
# is particular to rollcall.

data "aws_subnet" "first" {
  id = var.subnet_ids[0]
}

data "aws_vpc" "this" {
  id = data.aws_subnet.first.vpc_id
}

resource "aws_security_group" "this" {
  for_each = toset(["balancer", "hosts", var.served_by])

  name_prefix = "${var.name}-${each.key}-"
  vpc_id      = data.aws_vpc.this.id
}

resource "aws_vpc_security_group_egress_rule" "all" {
  for_each = aws_security_group.this

  security_group_id = each.value.id
  ip_protocol       = "-1"
  cidr_ipv4         = "0.0.0.0/0"
}

resource "aws_vpc_security_group_ingress_rule" "balancer" {
  security_group_id = aws_security_group.this["balancer"].id
  cidr_ipv4         = data.aws_vpc.this.cidr_block
  ip_protocol       = "tcp"
  from_port         = 80
  to_port           = 80
}

resource "aws_vpc_security_group_ingress_rule" "servers" {
  security_group_id            = aws_security_group.this[var.served_by].id
  referenced_security_group_id = aws_security_group.this["balancer"].id
  ip_protocol                  = "tcp"
  from_port                    = 80
  to_port                      = 80
}

resource "aws_lb" "this" {
  name            = var.name
  internal        = true
  subnets         = var.subnet_ids
  security_groups = [aws_security_group.this["balancer"].id]
}
