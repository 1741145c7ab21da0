#!/bin/sh
echo "queued orders for orders@example.test"
