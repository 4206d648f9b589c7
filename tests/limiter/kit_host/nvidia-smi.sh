#!/bin/sh
# A stand-in for nvidia-smi, with a file for each command line that it knows.
echo "$*" >>/smi/asked
cat "/smi/$*" 2>/dev/null && exit
echo "Invalid combination of input arguments."
exit 2
