il_cs_2_0
dcl_num_thread_per_group 64
dcl_literal l0, 0, 1, 2, 3
mov r0.x, l0.x
whileloop
  ige r1.x, r0.x, cb0[0].x
  break_logicalnz r1.x
  if_logicalz r0.x
    call 2
  else
    iadd r2.xy__, r2, r0.xxxx
    continue
  endif
  switch r0.x
  case 1
    mov g[r0.x], r2
    break
  default
    break
  endswitch
  iadd r0.x, r0.x, l0.y
endloop
endmain
func 2
  ret_logicalnz r0.y
  mov r2, l0
  ret
endfunc
end
