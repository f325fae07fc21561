# Public addresses cost less than a NAT gateway. No security group lets anything in from outside.

data "aws_availability_zones" "this" {
  state            = "available"
  exclude_zone_ids = ["use1-az3"] # it has no t3 instances

  filter {
    name   = "opt-in-status"
    values = ["opt-in-not-required"]
  }
}

resource "aws_vpc" "this" {
  count = var.network ? 1 : 0

  cidr_block = "10.99.0.0/16"
  tags       = { Name = local.name }
}

resource "aws_subnet" "this" {
  count = var.network ? 2 : 0

  vpc_id                  = aws_vpc.this[0].id
  availability_zone       = data.aws_availability_zones.this.names[count.index]
  cidr_block              = cidrsubnet(aws_vpc.this[0].cidr_block, 8, count.index)
  map_public_ip_on_launch = true
  tags                    = { Name = local.name }

  depends_on = [aws_route.out] # hosts need it as they boot
}

resource "aws_internet_gateway" "this" {
  count = var.network ? 1 : 0

  vpc_id = aws_vpc.this[0].id
  tags   = { Name = local.name }
}

resource "aws_route" "out" {
  count = var.network ? 1 : 0

  route_table_id         = aws_vpc.this[0].main_route_table_id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.this[0].id
}

resource "aws_security_group" "this" {
  count = var.network ? 1 : 0

  name   = local.name
  vpc_id = aws_vpc.this[0].id

  egress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }
}
