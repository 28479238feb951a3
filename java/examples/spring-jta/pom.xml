<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>example</groupId>
  <artifactId>spring-jta</artifactId>
  <version>1</version>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>17</maven.compiler.release>
    <spring-boot.version>3.5.16</spring-boot.version>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.springframework.boot</groupId>
        <artifactId>spring-boot-dependencies</artifactId>
        <version>${spring-boot.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>jmsq</groupId>
      <artifactId>jmsq-jms</artifactId>
      <version>1.2</version>
    </dependency>
    <dependency>
      <groupId>org.springframework</groupId>
      <artifactId>spring-jms</artifactId>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter-jdbc</artifactId>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>narayana</id>
      <dependencies>
        <dependency>
          <groupId>dev.snowdrop</groupId>
          <artifactId>narayana-spring-boot-starter</artifactId>
          <version>3.5.0</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>atomikos</id>
      <properties>
        <!-- This starter does not start on Spring Boot 3.5. -->
        <spring-boot.version>3.3.13</spring-boot.version>
      </properties>
      <dependencies>
        <dependency>
          <groupId>com.atomikos</groupId>
          <artifactId>transactions-spring-boot3-starter</artifactId>
          <version>6.0.0</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
