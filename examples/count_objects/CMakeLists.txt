cmake_minimum_required(VERSION 3.16)
project(count_objects LANGUAGES CXX)

find_package(saccade 0.1 REQUIRED)

add_executable(count_objects count_objects.cpp)
target_link_libraries(count_objects PRIVATE saccade::saccade)
