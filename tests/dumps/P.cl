// Options: -DN=3 -cl-mad-enable
kernel void k(global int*p){p[get_global_id(0)]=N;}// Options: -DN=2
kernel void k(global float*p){p[0]*=N;}
