cmake_minimum_required(VERSION 3.18)
project(user_project LANGUAGES CXX)

find_package(steady REQUIRED)
add_executable(user user.cpp)
target_link_libraries(user steady::steady)
