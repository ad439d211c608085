cmake_minimum_required(VERSION 3.22)
project(cordon VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "A Linux sandbox for the shell commands of coding agents")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(BUILD_TESTING "Build the tests" ON)

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/libraries.cmake)

# The build tree has the installed layout, so both find the proxy the same way.
file(RELATIVE_PATH proxy_from_bin
     ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/cordon)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_definitions(CORDON_VERSION="${PROJECT_VERSION}" CORDON_LIBEXEC="${proxy_from_bin}")

# One library for each folder of src/. What it links is what it may include.
function(cordon_layer name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    add_library(cordon_${name} STATIC ${sources})
    target_include_directories(cordon_${name} PUBLIC src)
    target_link_libraries(cordon_${name} PUBLIC ${ARGN})
endfunction()

cordon_layer(base)
cordon_layer(policy cordon_base)
cordon_layer(record cordon_policy PkgConfig::JANSSON)
cordon_layer(git cordon_policy)
cordon_layer(line cordon_git)
cordon_layer(settings cordon_git cordon_record)
cordon_layer(edit cordon_settings)
cordon_layer(lint cordon_settings cordon_line)
cordon_layer(ipc cordon_record)
cordon_layer(machine cordon_policy)
cordon_layer(journal cordon_policy)
cordon_layer(undo cordon_journal cordon_git cordon_record)
cordon_layer(survey cordon_git)
cordon_layer(plan cordon_journal cordon_machine cordon_survey cordon_ipc)
cordon_layer(broker cordon_journal cordon_machine cordon_survey cordon_ipc Threads::Threads)
cordon_layer(enter cordon_plan cordon_broker)
cordon_layer(limits cordon_plan)
cordon_layer(ask cordon_record)
cordon_layer(supervisor cordon_ask cordon_enter cordon_limits cordon_line)
cordon_layer(bridge cordon_base)
cordon_layer(boundary cordon_supervisor cordon_bridge)
cordon_layer(wire cordon_base)
cordon_layer(proxy cordon_wire cordon_ipc PkgConfig::PROXY)
cordon_layer(mask cordon_wire cordon_ipc PkgConfig::MASK)
cordon_layer(agents cordon_edit cordon_line)
cordon_layer(cli cordon_agents cordon_lint cordon_boundary cordon_undo)

add_executable(cordon src/cli/main.c)
target_link_libraries(cordon PRIVATE cordon_cli)
install(TARGETS cordon)

# The same program, which goes by its name.
set(cordon_aliases cordon-shell cordon-srt)
foreach(name ${cordon_aliases})
    file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    file(CREATE_LINK cordon ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} SYMBOLIC)
    install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} TYPE BIN)
endforeach()

# Programs that cordon starts only for the runs that need their libraries.
foreach(helper proxy mask)
    add_executable(cordon-${helper} src/${helper}/main.c)
    target_link_libraries(cordon-${helper} PRIVATE cordon_${helper})
    set_target_properties(cordon-${helper} PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/${proxy_from_bin})
    install(TARGETS cordon-${helper} DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/cordon)
endforeach()

# Gemini CLI tries its own rules on the line that a program of this name is given.
file(RELATIVE_PATH bin_from_proxy
     ${CMAKE_INSTALL_FULL_LIBEXECDIR}/cordon ${CMAKE_INSTALL_FULL_BINDIR})
configure_file(src/agents/bash.in bin/${proxy_from_bin}/bash @ONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/${proxy_from_bin}/bash
        DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/cordon)

# What stands in front of git in the no-broker tier.
foreach(script git git-sh-setup hooks/fsmonitor hooks/pre-push real/git)
    configure_file(src/git/front/${script} bin/${proxy_from_bin}/front/${script} COPYONLY)
endforeach()
install(DIRECTORY src/git/front USE_SOURCE_PERMISSIONS DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/cordon)

include(cmake/boundaries.cmake)
include(cmake/install.cmake)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
