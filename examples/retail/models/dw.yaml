schema: dw
