# k3s, with NVIDIA's driver on the hosts. The defaults suit it. See docs/install.md.
{}
