#!/bin/sh
echo "queued orders for the fax gateway"
