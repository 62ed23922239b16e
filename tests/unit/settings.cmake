add_dependencies(${target} hipgraphd)
